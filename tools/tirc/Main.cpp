#include "BundledVulkan.h"
#include "CommandLine.h"

int main(int argc, char** argv) {
  tirc::offerBundledVulkan();
  return tirc::cli::runCommandLine(argc, argv);
}
