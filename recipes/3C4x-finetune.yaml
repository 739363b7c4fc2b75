# 3C4x.yaml, and then distillation from the original on all the images. It needs no labels.
# --model, --data and --preprocess replace the example.
model: example/vgg16.prototxt
data: example/calibrate-images-idx3-ubyte.gz
test_data: example/test-images-idx3-ubyte.gz
preprocess: {color: gray, mean: 73, std: 90}

target: {macs: 4}
methods: [spatial, channel, prune]
select: greedy
round_to: 4
calibration: {images: 2000}
finetune: {epochs: 14}
