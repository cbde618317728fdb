// What the nodes of one run of a model share: checked and sorted indices, and one error report.
//
// onnxruntime does not tell a kernel where a run starts and ends, so Python does, on the thread
// that runs the model. Each index is then sorted at most once, and the host waits for the report
// only at the end. Without that, each node is a run of its own: as right, but it waits each time.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "stream.h"

namespace gnnserve::cuda {

// An index on the device, not yet checked.
struct GivenIndex {
  std::string value_name;  // That of its tensor in the graph. An address alone may be used again.
  Indices indices;
  bool may_be_negative = false;  // As in Gather, such an entry counts from the end.
};

// An index whose entries are all in [0, limit), whatever was given.
class Index {
 public:
  Index(const Stream& stream, int64_t size, int64_t limit);

  const int32_t* entries() const { return entries_.get(); }
  // Returns the rows grouped by this index. Only the first call sorts.
  Groups groups(const Stream& stream);

 private:
  friend class Run;
  void sort(const Stream& stream);

  int64_t size_, limit_;
  Buffer<int32_t> entries_, is_unsorted_, starts_, rows_, segments_;
};

class Run {
 public:
  // Returns `given` checked against `limit`. With `through`, it returns given[through].
  Index& checked(const Stream& stream, const GivenIndex& given, int64_t limit,
                 const Index* through = nullptr);

  // Returns an integer that is on the device. The host waits for it, once for each name.
  int64_t read_integer(const Stream& stream, const std::string& value_name, const int64_t* device);
  size_t integers_read() const { return integers_.size(); }

  // Waits for the GPU, and throws std::invalid_argument if it met a bad index.
  void finish();

  // The run that this thread is in, if any.
  static std::optional<Run>& current();

 private:
  struct Check {
    const char* name;
    int64_t lowest, limit;
  };

  std::optional<Stream> stream_;
  Buffer<BadIndex> report_;
  std::vector<Check> checks_;
  std::map<std::tuple<std::string, const int64_t*, int64_t, int64_t, const Index*>, Index> indices_;
  std::map<std::string, int64_t> integers_;
};

}  // namespace gnnserve::cuda
