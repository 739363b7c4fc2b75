# Every convolution and dense layer in int8, as standard QDQ ONNX. Give it an ONNX model of your own:
# --model, --data and --preprocess. For TensorRT, add --set int8.symmetric=true.
# To let the planner choose the layers, and mix int8 with the other methods, use auto.yaml.
methods: [int8]
