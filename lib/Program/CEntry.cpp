// Reflection in the C API: a program's entries, and what each takes.

#include "Program/CHandles.h"
#include "Support/Image.h"

#include <deque>

using namespace tirc;

struct tirc_entry { // NOLINT(readability-identifier-naming)
  /// A C record, with all that it points to.
  struct Described {
    explicit Described(ParameterInfo given);
    Described(const Described&) = delete;
    Described& operator=(const Described&) = delete;
    ~Described() = default;

    ParameterInfo info;
    std::string type;
    std::vector<const char*> extentNames;
    tirc_parameter record{};
  };

  explicit tirc_entry(EntryPoint entry);

  EntryPoint value;
  size_t parameterCount = 0;
  std::deque<Described> described; ///< The parameters, and then the sizes.
};

tirc_entry::Described::Described(ParameterInfo given)
    : info(std::move(given)), type(info.type.isVoid() ? "" : info.type.name()) {
  for (const std::string& name : info.extentNames)
    extentNames.push_back(name.c_str());
  record = {.name = info.name.c_str(),
            .shape = {type.c_str(), info.shape ? info.shape->data() : nullptr, extentNames.size()},
            .extent_names = extentNames.data(),
            .has_shape = info.shape.has_value(),
            .is_tensor = info.isTensor,
            .is_read = info.isRead,
            .is_written = info.isWritten,
            .is_result = info.isResult,
            .is_weight = info.isWeight,
            // The names are literals, and so end in a zero.
            .format = info.format ? infoOf(*info.format).name.data() : nullptr};
}

tirc_entry::tirc_entry(EntryPoint entry) : value(std::move(entry)) {
  for (ParameterInfo& parameter : value.parameters())
    described.emplace_back(std::move(parameter));
  parameterCount = described.size();
  for (ParameterInfo& size : value.sizes())
    described.emplace_back(std::move(size));
}

size_t tirc_program_entry_count(const tirc_program* program) { return program->entries.size(); }

const char* tirc_program_entry_name(const tirc_program* program, size_t index) {
  return index < program->entries.size() ? program->entries[index].c_str() : nullptr;
}

tirc_error* tirc_program_entry(const tirc_program* program, const char* name, tirc_entry** entry) {
  return c::produce(entry, [&] { return TIRC_GIVEN(program).entry(c::textOf(name)); });
}

const char* tirc_entry_name(const tirc_entry* entry) { return entry->value.name().c_str(); }

size_t tirc_entry_parameter_count(const tirc_entry* entry) { return entry->parameterCount; }

size_t tirc_entry_size_count(const tirc_entry* entry) { return entry->described.size() - entry->parameterCount; }

const tirc_parameter* tirc_entry_parameter(const tirc_entry* entry, size_t position) {
  return position < entry->described.size() ? &entry->described[position].record : nullptr;
}

tirc_error* tirc_entry_position(const tirc_entry* entry, const char* name, size_t* position) {
  return c::guarded([&] {
    size_t& place = c::required(position, "position");
    place = TIRC_GIVEN(entry).positionOf(c::textOf(name));
  });
}

bool tirc_entry_may_share_tensor(const tirc_entry* entry, size_t first, size_t second) {
  return entry->value.mayShareTensor(first, second);
}

void tirc_entry_release(tirc_entry* entry) { delete entry; }
