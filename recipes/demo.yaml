# What scripts/demo runs: 4 times fewer convolution MACs on the example, by the paper's three methods.
# Widths are multiples of 16, which fill the processor's vectors.
model: example/vgg16.prototxt
data: example/calibrate-images-idx3-ubyte.gz
test_data: example/test-images-idx3-ubyte.gz
preprocess: {color: gray, mean: 73, std: 90}

target: {macs: 4}
methods: [spatial, channel, prune]
round_to: 16
