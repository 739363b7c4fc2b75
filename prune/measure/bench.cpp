#include "prune/measure/bench.h"

#include <utility>

namespace prune {

void Bench::add(Timed thing, int64_t bytes, Record record) {
  things_.push_back(std::move(thing));
  records_.push_back(std::move(record));
  bytes_ += bytes;
  if (bytes_ > most_bytes_) run();
}

void Bench::run() {
  bytes_ = 0;
  const std::vector<Record> records = std::exchange(records_, {});
  if (records.empty()) return;
  const std::vector<Measurement> measurements = measure(std::exchange(things_, {}), patience_);
  for (size_t i = 0; i < records.size(); ++i) records[i](measurements[i]);
}

}  // namespace prune
