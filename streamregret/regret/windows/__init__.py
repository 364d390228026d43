"""What rolling windows remember, and the thinned history that the figures draw."""
