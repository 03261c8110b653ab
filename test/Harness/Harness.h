#pragma once

#include "Compiler/Compile.h"
#include "Harness/Catch.h"
#include "Program/Arguments.h"
#include "Runtime/OpenDevice.h"
#include "Runtime/Vulkan/Adapter.h"

#include <filesystem>

namespace tirc::test {

using Arguments = std::vector<Argument>;
using Tensor = std::shared_ptr<HostTensor>;

/// Takes a function or a module, however it is indented.
Module parsed(std::string_view text);
/// A function named main with these parameters and this body, whose first line is line 3.
std::string function(std::string_view parameters, std::string_view body);
Module afterPasses(const Module& module, const std::vector<std::string_view>& names,
                   const CompileOptions& options = {});
CompileOptions aimedAt(std::string_view target);

Tensor tensor(DataType type, const std::vector<double>& values, std::vector<int64_t> shape = {});
std::vector<double> valuesOf(const Argument& argument);
Arguments copyOf(const Arguments& arguments);

/// The best device, under the validation layers with synchronization validation.
const vulkan::Adapter& adapter();
/// Fails the test if the validation layers have said anything since the last call.
void checkValidationIsSilent();

/// Each works on copies, and gives the arguments as the call left them.
Arguments runOnReference(const Module& module, const Arguments& arguments);
Arguments runOn(const std::shared_ptr<OpenDevice>& device, const Program& program, const Arguments& arguments);
Arguments runOnCpu(const Module& module, const Arguments& arguments, CompileOptions options = {});
Arguments runOnVulkan(const Program& program, const Arguments& arguments);
/// Cuts the target down to the device, or aims at the device if there is none.
Arguments runOnVulkan(const Module& module, const Arguments& arguments, CompileOptions options = {});

/// Integers must be equal, and floats within a few units in the last place of their type.
void checkSameResults(const Arguments& actual, const Arguments& expected);

/// The rendered Error that `work` throws, or nothing if it does not throw.
std::string errorOf(const std::function<void()>& work);
bool contains(std::string_view text, std::string_view part);
size_t occurrences(std::string_view text, std::string_view part);

#define CHECK_CONTAINS(text, part)                                                                                     \
  do {                                                                                                                 \
    const std::string& textToSearch = text;                                                                            \
    INFO(textToSearch);                                                                                                \
    CHECK(tirc::test::contains(textToSearch, part));                                                                   \
  } while (false)

#define CHECK_REFUSED(expression, part) CHECK_CONTAINS(tirc::test::errorOf([&] { expression; }), part)

/// How many seeds a property test tries: `usual`, or $TIRC_SEEDS for a longer search.
uint32_t repetitions(uint32_t usual);

std::vector<std::filesystem::path> filesIn(std::string_view folder, std::string_view extension);

} // namespace tirc::test
