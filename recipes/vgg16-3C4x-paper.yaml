# The widths and ranks of the "3C 4x" VGG-16 released with He, Zhang and Sun (2017), which has 4.10
# times fewer convolution MACs. Give VGG-16 and its images with --model and --data.
methods: [spatial, channel, prune]
select: lasso
calibration: {images: 5000}
layers:
  conv1_1: hold
  conv1_2: {spatial: 22, channel: 22, keep: 59}
  conv2_1: {spatial: 37, channel: 37, keep: 118}
  conv2_2: {spatial: 47, channel: 47, keep: 119}
  conv3_1: {spatial: 83, channel: 83, keep: 226}
  conv3_2: {spatial: 89, channel: 89, keep: 243}
  conv3_3: {spatial: 106, channel: 106, keep: 256}
  conv4_1: {spatial: 175, channel: 175, keep: 482}
  conv4_2: {spatial: 192, channel: 192, keep: 457}
  conv4_3: {spatial: 227, channel: 227, keep: 512}
  conv5_1: {spatial: 398}
  conv5_2: {spatial: 390}
  conv5_3: {spatial: 379}
