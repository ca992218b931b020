#include "io/state-exchange.h"

namespace doppio {

void StateExchange::operator()(std::string_view name, bool& flag) const {
  int number = flag ? 1 : 0;
  (*this)(name, number);
  flag = number != 0;
}

size_t StateExchange::ExchangeCount(std::string_view name, size_t count) const {
  auto number = static_cast<int64_t>(count);
  Part(name)("count", number);
  // Each element has a name at least.
  Require(!restores() || (number >= 0 && number <= std::ssize(*from_)), "{} can't have {} elements",
          Whole(name), number);
  return number;
}

}  // namespace doppio
