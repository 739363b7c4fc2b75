# Half the convolution MACs by channel pruning alone: the same layers, narrower.
# --model, --data and --preprocess replace the example.
model: example/vgg16.prototxt
data: example/calibrate-images-idx3-ubyte.gz
test_data: example/test-images-idx3-ubyte.gz
preprocess: {color: gray, mean: 73, std: 90}

target: {macs: 2}
methods: [prune]
select: greedy
round_to: 4
calibration: {images: 2000}
