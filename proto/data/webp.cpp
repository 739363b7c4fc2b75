#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "proto/data/image.h"
#include "runtime/error.h"

namespace prune {

Image decode_webp(std::string_view file, const Admit& admit) {
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()), file.size()};
  Shape shape{3};
  if (WebPGetInfo(data.bytes, data.size, &shape.w, &shape.h) == 0) refuse("broken WebP");
  check_image_size(shape.c, shape.h, shape.w, admit);
  std::vector<uint8_t> bytes(shape.size());
  if (WebPDecodeRGBInto(data.bytes, data.size, bytes.data(), bytes.size(), 3 * shape.w) == nullptr)
    refuse("broken or animated WebP");
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data),
                                                                    WebPDemuxDelete);
  WebPChunkIterator exif{};
  WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &exif);
  std::string_view block(reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size);
  if (block.starts_with("Exif") && block.size() > 6) block.remove_prefix(6);
  return upright(from_interleaved(bytes.data(), shape, 3), block);
}

}  // namespace prune
