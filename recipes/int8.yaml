# The whole model in int8, as standard QDQ ONNX. Give it an ONNX model of your own: --model, --data and
# --preprocess. It is written for ONNX Runtime, unless you add --set target.runtime=openvino or tensorrt.
# To let the planner choose the layers, and mix int8 with the other methods, use auto.yaml.
methods: [int8]
