// The names and types of an op's inputs or outputs.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace gnnserve {

struct Parameter {
  std::string name;
  int type;       // abi::kFloat, abi::kInt64 or abi::kAnyType.
  bool variadic;  // Whether it stands for one or more tensors.
};

class Signature {
 public:
  // Parses a list such as "float32 x, int64 index". The last name may end in "...".
  explicit Signature(const char* text);

  size_t size() const { return parameters_.size(); }
  const Parameter& operator[](size_t position) const { return parameters_[position]; }
  size_t position_of(const char* name) const;

 private:
  std::vector<Parameter> parameters_;
};

}  // namespace gnnserve
