format_version: 1
model: "/released/net.prototxt"
weights: "/released/net.caffemodel"
data: "/released/images.npy"
test_data: "/released/images.npy"
input_shape: 3x6x6
outputs: scores
preprocess: {color: rgb, resize: 6, crop: 6, mean: [127.5, 128, 128.5], std: [64]}
select: greedy
refit: all
weighted: true
swaps: true
relu_aware: true
fold: true
seed: 7
finetune: {epochs: 100, batch: 4, rate: 0.001, labels: false, augment: true, images: 40}
calibration: {images: 40, positions: 16}
layers:
  "a": {keep: 4}
  "b": {keep: 12, spatial: 6}
  "fc": hold
