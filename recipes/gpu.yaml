# Twice as fast on this machine's NVIDIA GPU, in half precision, with fused layers and a CUDA graph.
# With no GPU at hand, plan from its profile: --gpu-profile h100 --set target.macs=3
# --model, --data and --preprocess replace the example.
model: example/vgg16.prototxt
data: example/calibrate-images-idx3-ubyte.gz
test_data: example/test-images-idx3-ubyte.gz
preprocess: {color: gray, mean: 73, std: 90}

target: {latency: 2, runtime: cuda}
precision: fp16
methods: [resolution, depth, prune, spatial, channel]
round_to: 8
