# Only protobuf's own package knows that new versions need Abseil, and Debian 12 does not ship it.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_package(ONNX CONFIG REQUIRED)
if(NOT TARGET ONNX::onnx_proto)
  add_library(ONNX::onnx_proto ALIAS onnx_proto)
endif()
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)
find_library(WEBP_LIBRARY webp REQUIRED)
find_library(WEBP_DEMUX_LIBRARY webpdemux REQUIRED)
find_library(LMDB_LIBRARY lmdb REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/proto/caffe/caffe.pb.cc ${generated}/proto/caffe/caffe.pb.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} proto/caffe/caffe.proto
  DEPENDS caffe/caffe.proto)
add_custom_target(prune_generated_headers DEPENDS ${generated}/proto/caffe/caffe.pb.h)
add_library(prune_caffe_schema STATIC ${generated}/proto/caffe/caffe.pb.cc)
add_dependencies(prune_caffe_schema prune_generated_headers)
target_include_directories(prune_caffe_schema SYSTEM PUBLIC ${generated})
target_compile_options(prune_caffe_schema PRIVATE $<$<CONFIG:Release>:-O1>)
# Otherwise protobuf logs an error each time it meets a layer name that is not UTF-8.
target_compile_definitions(prune_caffe_schema PRIVATE NDEBUG)
target_link_libraries(prune_caffe_schema PUBLIC protobuf::libprotobuf)

prune_sources(sources . caffe data onnx)
add_library(prune_proto STATIC ${sources})
target_link_libraries(prune_proto
  PUBLIC prune_runtime
  PRIVATE prune_caffe_schema ONNX::onnx_proto JPEG::JPEG PNG::PNG TIFF::TIFF ZLIB::ZLIB
    ${WEBP_LIBRARY} ${WEBP_DEMUX_LIBRARY} ${LMDB_LIBRARY})
