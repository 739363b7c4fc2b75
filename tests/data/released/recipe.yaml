format_version: 1
model: net.prototxt
weights: net.caffemodel
data: images.npy
test_data: images.npy
input_shape: 3x6x6
preprocess: {color: rgb, resize: 6, crop: 6, mean: [127.5, 128, 128.5], std: 64}
outputs: scores
target: {macs: 2x}
methods: [spatial, channel, prune]
select: greedy
refit: all
weighted: true
swaps: true
relu_aware: true
fold: true
round_to: 1
calibration: {images: 40, positions: 16}
seed: 7
layers: {b: {spatial: 6}, "f*": hold}
finetune: {epochs: 100, batch: 4, rate: 0.001, images: 40, labels: false, augment: true}
