#include "proto/data/lmdb.h"

#include <lmdb.h>

#include "proto/caffe/records.h"
#include "runtime/error.h"

namespace prune {
namespace {

/// Walks the tree of records as LMDB 0.9 lays it out on a 64-bit machine, within the file's bytes.
bool has_every_record(std::string_view file, size_t page_size) {
  constexpr size_t kHeader = 16;
  constexpr size_t kRootAt = 128;
  constexpr size_t kTransactionAt = 144;
  constexpr uint64_t kBranch = 1;
  constexpr uint64_t kOverflows = 1;
  const auto field = [&](size_t at, size_t width) {
    uint64_t value = 0;
    if (at < file.size()) file.copy(reinterpret_cast<char*>(&value), width, at);
    return value;
  };
  const size_t pages = file.size() / page_size;
  const size_t newer =
      field(page_size + kTransactionAt, 8) > field(kTransactionAt, 8) ? page_size : 0;
  std::vector<uint64_t> waiting{field(newer + kRootAt, 8)};
  for (size_t visited = 0; !waiting.empty(); ++visited) {
    if (waiting.back() >= pages || visited + waiting.size() > pages) return false;
    const size_t page = waiting.back() * page_size;
    waiting.pop_back();
    for (size_t slot = kHeader; slot < field(page + 12, 2); slot += 2) {
      // A node has 4 bytes of size and 2 of flags, or else 6 of a page; its key's size; its key.
      const size_t node = page + field(page + slot, 2);
      if ((field(page + 10, 2) & kBranch) != 0) {
        waiting.push_back(field(node, 6));
      } else if ((field(node + 4, 2) & kOverflows) != 0) {
        const uint64_t first = field(node + 8 + field(node + 6, 2), 8);
        if (first >= pages || first * page_size + kHeader + field(node, 4) > file.size())
          return false;
      }
    }
  }
  return true;
}

class LmdbDataset final : public Dataset {
 public:
  explicit LmdbDataset(Path file) : file_(std::move(file)) {
    open_environment();
    MDB_txn* transaction = nullptr;
    check(mdb_txn_begin(environment_.get(), nullptr, MDB_RDONLY, &transaction));
    transaction_.reset(transaction);
    MDB_dbi table = 0;
    check(mdb_dbi_open(transaction, nullptr, 0, &table));
    MDB_cursor* cursor = nullptr;
    check(mdb_cursor_open(transaction, table, &cursor));
    MDB_val key{};
    MDB_val value{};
    int status = 0;
    while ((status = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == 0) {
      records_.emplace_back(static_cast<const char*>(value.mv_data), value.mv_size);
    }
    mdb_cursor_close(cursor);
    if (status != MDB_NOTFOUND) check(status);
  }

  int size() const override { return static_cast<int>(records_.size()); }
  int label(int index) const override {
    return caffe::parse_datum(records_[index]).label.value_or(kNoLabel);
  }
  Image image(int index, const Admit& admit) const override {
    return datum_image(records_[index], admit);
  }
  bool holds_pictures() const override { return caffe::parse_datum(records_[0]).floats.empty(); }
  std::vector<Path> files() const override { return {file_}; }
  std::string name(int index) const override {
    return fmt::format("{}, record {}", file_.string(), index);
  }

 private:
  void check(int status) const {
    if (status != 0) refuse("{}: not a readable LMDB: {}", file_.string(), mdb_strerror(status));
  }

  void open_environment() {
    MDB_env* environment = nullptr;
    check(mdb_env_create(&environment));
    environment_.reset(environment);
    check(mdb_env_set_mapsize(environment,
                              1));  // Raised to the size in use; Caffe's files ask for a terabyte.
    check(mdb_env_open(environment, file_.c_str(),
                       MDB_RDONLY | MDB_NOLOCK | MDB_NOTLS | MDB_NOSUBDIR, 0));
    MDB_envinfo info{};
    MDB_stat stat{};
    check(mdb_env_info(environment, &info));
    check(mdb_env_stat(environment, &stat));
    // Reading a missing page would kill the process. But free pages at the end are never written.
    if (file_size(file_) < (info.me_last_pgno + 1) * stat.ms_psize &&
        !has_every_record(MappedFile(file_).bytes(), stat.ms_psize))
      refuse("{}: the database is truncated", file_.string());
  }

  Path file_;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_{nullptr, mdb_env_close};
  std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> transaction_{nullptr, mdb_txn_abort};
  std::vector<std::string_view>
      records_;  ///< Into the mapped file, valid while the transaction is.
};

}  // namespace

Image datum_image(std::string_view record, const Admit& admit) {
  caffe::Datum datum = caffe::parse_datum(record);
  if (datum.encoded) return decode_image(datum.bytes, admit);
  check_image_size(datum.shape.c, datum.shape.h, datum.shape.w);
  Image image{datum.shape, std::move(datum.floats), Image::Order::bgr};
  const auto* bytes = reinterpret_cast<const unsigned char*>(datum.bytes.data());
  if (!datum.bytes.empty()) image.pixels.assign(bytes, bytes + datum.bytes.size());
  if (std::ssize(image.pixels) != image.shape.size())
    refuse("a Datum of {} holds {} values", to_string(image.shape), image.pixels.size());
  return image;
}

std::unique_ptr<Dataset> open_lmdb(const Path& file) { return std::make_unique<LmdbDataset>(file); }

}  // namespace prune
