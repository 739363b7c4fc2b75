# The widths of the "5x" VGG-16 released with He, Zhang and Sun (2017), which has 4.52 times fewer
# convolution MACs. Give VGG-16 and its images with --model and --data.
methods: [prune]
select: lasso
refit: all
calibration: {images: 5000}
layers:
  conv1_1: {keep: 24}
  conv1_2: {keep: 22}
  conv2_1: {keep: 41}
  conv2_2: {keep: 51}
  conv3_1: {keep: 108}
  conv3_2: {keep: 89}
  conv3_3: {keep: 111}
  conv4_1: {keep: 184}
  conv4_2: {keep: 276}
  conv4_3: {keep: 228}
  "conv5_*": hold
  "fc*": hold
