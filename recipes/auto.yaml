# Twice as fast, by whichever methods keep the model closest to the original. Time is measured in
# ONNX Runtime for an ONNX model, if that is installed, and otherwise in prune's own runtime.
# --set target.macs=3, or any other target, replaces this one.
# --model, --data and --preprocess replace the example.
model: example/vgg16.prototxt
data: example/calibrate-images-idx3-ubyte.gz
test_data: example/test-images-idx3-ubyte.gz
preprocess: {color: gray, mean: 73, std: 90}

target: {latency: 2, runtime: auto}
methods: [resolution, tokens, depth, prune, spatial, channel, int8]
int8: {only_for_time: true}
input: auto
round_to: 4
