"""The alert: sequential tests of whether a challenger is beating what is served."""
