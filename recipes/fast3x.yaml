# 3 times faster as measured on this machine, by whichever methods pay.
# --model, --data and --preprocess replace the example.
model: example/vgg16.prototxt
data: example/calibrate-images-idx3-ubyte.gz
test_data: example/test-images-idx3-ubyte.gz
preprocess: {color: gray, mean: 73, std: 90}

target: {latency: 3, runtime: native, batch: 1}
methods: [spatial, channel, prune]
round_to: 8
calibration: {images: 2000}
