#include "signature.h"

#include <algorithm>
#include <stdexcept>
#include <string_view>

#include "abi.h"

namespace gnnserve {

Signature::Signature(const char* text) {
  constexpr std::string_view kSeparator = ", ", kEllipsis = "...";
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find(kSeparator));
    rest.remove_prefix(std::min(rest.size(), entry.size() + kSeparator.size()));

    const std::string_view type = entry.substr(0, entry.find(' '));
    const std::string_view name = entry.substr(type.size() + 1);
    const size_t ellipsis = name.find(kEllipsis);
    const int code = type == "float32" ? abi::kFloat
                     : type == "int64" ? abi::kInt64
                                       : abi::kAnyType;
    parameters_.push_back({std::string(name.substr(0, ellipsis)), code, ellipsis != name.npos});
  }
}

size_t Signature::position_of(const char* name) const {
  for (size_t position = 0; position < size(); ++position) {
    if (parameters_[position].name == name) return position;
  }
  throw std::logic_error(std::string("the op table has no parameter called ") + name);
}

}  // namespace gnnserve
