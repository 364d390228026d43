# Runs the demos and a short stream with late labels, so that their kernels are in the cache.
set -eu
simulate="$(dirname "$0")/simulate.py"

streamregret demo --seconds 0 --listen 127.0.0.1:0
streamregret demo polls --seconds 0 --listen 127.0.0.1:0
streamregret demo recommendations --seconds 0 --listen 127.0.0.1:0
streamregret demo recommendations --serve --seconds 0 --listen 127.0.0.1:0
python "$simulate" 3000 | streamregret run - --key shop --id request --window 1000 --window 5m
python "$simulate" 3000 | streamregret run - --key shop --id request --served production
