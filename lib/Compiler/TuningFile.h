#pragma once

#include "IR/Module.h"
#include "Support/Tuning.h"

namespace tirc {

/// The best schedules found, by kernel and device. docs/scheduling.md describes the format.
struct TuningFile {
  struct Record {
    std::string function;
    std::string kernel; ///< See `kernelKey`.
    std::string device;
    double milliseconds = 0;
    Choices choices;
  };

  static TuningFile fromJson(std::string_view text);
  [[nodiscard]] std::string toJson() const;

  /// Replaces any record for the same kernel and device.
  void put(Record record);
  /// For all of a module's functions together; nothing if none has a record.
  [[nodiscard]] std::optional<Choices> choicesFor(const Module& module, std::string_view device) const;

  std::vector<Record> records;
};

/// A hash of a function and all that it calls. Comments and layout in the source do not count.
std::string kernelKey(const Module& module, const Function& function);

} // namespace tirc
