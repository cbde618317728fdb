#include "run.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace gnnserve::cuda {

Index::Index(const Stream& stream, int64_t size, int64_t limit)
    : size_(size),
      limit_(limit),
      entries_(stream.allocate<int32_t>(size)),
      is_unsorted_(stream.zeros<int32_t>(1)) {}

Groups Index::groups(const Stream& stream) {
  if (!starts_) {
    sort(stream);
    starts_ = stream.allocate<int32_t>(limit_ + 1);
    stream.launch(std::max(size_, limit_ + 1),
                  FinishGroups{is_unsorted_.get(), entries(), limit_, size_, starts_.get(),
                               rows_.get(), segments_.get()});
  }
  return {starts_.get(), rows_.get(), segments_.get(), limit_, size_};
}

// Sorts into `segments_` and `rows_`, lowest digit first.
void Index::sort(const Stream& stream) {
  const int64_t tiles = divide_up(size_, kSortTile);
  const auto counts = stream.allocate<int32_t>(kDigits * tiles);
  const auto totals = stream.allocate<int32_t>(kDigits);
  int shift = 0;
  do {  // Even one segment takes a pass, as an index with bad entries may count as unsorted.
    auto keys = stream.allocate<int32_t>(size_);
    auto rows = stream.allocate<int32_t>(size_);
    const SortPass pass{
        .is_unsorted = is_unsorted_.get(),
        .keys = shift ? segments_.get() : entries(),
        .rows = shift ? rows_.get() : nullptr,
        .size = size_,
        .tiles = tiles,
        .shift = shift,
        .digits = int(std::min<int64_t>(kDigits, ((limit_ - 1) >> shift) + 1)),
        .counts = counts.get(),
        .totals = totals.get(),
        .sorted_keys = keys.get(),
        .sorted_rows = rows.get(),
    };
    stream.launch(tiles * kWarpThreads, CountDigits{pass});
    stream.launch(pass.digits * kWarpThreads, SumCounts{pass});
    stream.launch(tiles * kWarpThreads, PlaceKeys{pass});
    segments_ = std::move(keys);
    rows_ = std::move(rows);
    shift += kDigitBits;
  } while ((limit_ - 1) >> shift > 0);
}

Index& Run::checked(const Stream& stream, const GivenIndex& given, int64_t limit,
                    const Index* through) {
  if (!stream_) {
    report_ = stream.zeros<BadIndex>(1);
    stream_ = stream;
  }
  if (!stream.is_same_as(*stream_)) throw std::runtime_error("a run must keep to one CUDA stream");
  const Indices& indices = given.indices;
  if (indices.size && !limit) {  // There is no entry to clamp to.
    throw std::invalid_argument("index out of range: " + std::string(indices.name) +
                                " has entries, but there is nothing for them to point to");
  }
  const int64_t size = through ? through->size_ : indices.size;
  const int64_t lowest = given.may_be_negative ? -limit : 0;
  const auto key = std::make_tuple(given.value_name, indices.data, lowest, limit, through);
  const auto [found, is_new] = indices_.try_emplace(key, stream, size, limit);
  Index& index = found->second;
  if (is_new) {
    checks_.push_back({indices.name, lowest, limit});
    stream.launch(size, CheckIndex{
                            .index = indices.data,
                            .through = through ? through->entries() : nullptr,
                            .lowest = lowest,
                            .limit = limit,
                            .check = int32_t(checks_.size()),
                            .checked = index.entries_.get(),
                            .is_unsorted = index.is_unsorted_.get(),
                            .report = report_.get(),
                        });
  }
  return index;
}

int64_t Run::read_integer(const Stream& stream, const std::string& value_name,
                          const int64_t* device) {
  const auto [found, is_new] = integers_.try_emplace(value_name);
  if (is_new) stream.read(&found->second, device, sizeof(int64_t));
  return found->second;
}

void Run::finish() {
  if (!stream_) return;
  BadIndex bad{};
  stream_->read(&bad, report_.get(), sizeof bad);
  if (!bad.check) return;
  const Check& failed = checks_.at(bad.check - 1);
  throw std::invalid_argument("index out of range: " + std::string(failed.name) + "[" +
                              std::to_string(bad.position) + "] is " + std::to_string(bad.value) +
                              ", but must be at least " + std::to_string(failed.lowest) +
                              " and below " + std::to_string(failed.limit));
}

std::optional<Run>& Run::current() {
  thread_local std::optional<Run> run;
  return run;
}

}  // namespace gnnserve::cuda
