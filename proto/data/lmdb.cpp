#include "proto/data/lmdb.h"

#include <lmdb.h>

#include "proto/caffe/records.h"
#include "runtime/error.h"

namespace prune {
namespace {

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
  Image image(int index) const override { return datum_image(records_[index]); }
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
    // Reading a missing page would kill the process.
    if (file_size(file_) < (info.me_last_pgno + 1) * stat.ms_psize)
      refuse("{}: the database is truncated", file_.string());
  }

  Path file_;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_{nullptr, mdb_env_close};
  std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> transaction_{nullptr, mdb_txn_abort};
  std::vector<std::string_view>
      records_;  ///< Into the mapped file, valid while the transaction is.
};

}  // namespace

Image datum_image(std::string_view record) {
  caffe::Datum datum = caffe::parse_datum(record);
  if (datum.encoded) return decode_image(datum.bytes);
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
