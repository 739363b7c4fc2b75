# A detector, twice as fast. Give it your own: --model, --data and --preprocess.
# A smaller input is usually what pays most, so the model may take one. The report then says which,
# and your code must follow. --set input=keep forbids that.
outputs: detections
target: {latency: 2, runtime: auto}
methods: [resolution, depth, prune, spatial, channel, int8]
int8: {only_for_time: true}
input: shrink
round_to: 8
