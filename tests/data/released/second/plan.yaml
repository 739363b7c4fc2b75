format_version: 1
model: "net.onnx"
data: "images.npy"
input_shape: 3x8x8
preprocess: {mean: [0.5], std: [0.5]}
resolution: [6, 6]
zoom: 1.25
select: greedy
refit: changed
weighted: true
swaps: true
relu_aware: true
fold: true
seed: 0
timing: false
calibration: {images: 40}
layers:
  "a": {keep: 4}
  "b": {keep: 8}
  "v": {keep: 4}
