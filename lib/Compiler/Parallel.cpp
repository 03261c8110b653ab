#include "Compiler/Parallel.h"

#include <atomic>
#include <thread>

namespace tirc {

void runInParallel(void (*pass)(Function&, PassContext&), std::span<Function* const> functions, PassContext& context) {
  std::atomic<size_t> next = 0;
  std::vector<std::exception_ptr> errors(functions.size());
  const auto work = [&](Builder& builder) {
    PassContext own{builder, context.target, context.fastMath};
    for (size_t i = next++; i < functions.size(); i = next++) {
      try {
        builder.location = functions[i]->location;
        pass(*functions[i], own);
      } catch (...) {
        errors[i] = std::current_exception();
      }
    }
  };
  {
    constexpr size_t kLeastFunctionsEach = 3;
    std::vector<std::jthread> threads;
    for (Builder& helper :
         context.helpers.first(std::min(context.helpers.size(), functions.size() / 2 / kLeastFunctionsEach)))
      threads.emplace_back(work, std::ref(helper));
    work(context.b);
  }
  for (const std::exception_ptr& error : errors)
    if (error)
      std::rethrow_exception(error);
}

} // namespace tirc
