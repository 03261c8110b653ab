#include "Runtime/Vulkan/Instance.h"

#include "Support/Diagnostic.h"

namespace tirc::vulkan {
namespace {

VKAPI_ATTR VkBool32 VKAPI_CALL relay(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                     VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                     const VkDebugUtilsMessengerCallbackDataEXT* data, void* listener) {
  (*static_cast<std::function<void(std::string_view)>*>(listener))(data->pMessage);
  return VK_FALSE;
}

} // namespace

Instance::Instance(std::function<void(std::string_view)> validationListener)
    : library_(std::make_unique<VulkanLibrary>()), listener_(std::move(validationListener)),
      getAddress_(reinterpret_cast<PFN_vkGetInstanceProcAddr>(library_->symbol("vkGetInstanceProcAddr"))) {
  create();
}

Instance::Instance(PFN_vkGetInstanceProcAddr getAddress, VkInstance borrowed, bool withDebugUtils)
    : getAddress_(getAddress), handle_(borrowed), isBorrowed_(borrowed != VK_NULL_HANDLE),
      hasDebugUtils_(withDebugUtils) {
  if (!isBorrowed_)
    create();
}

void Instance::create() {
  const auto available = enumerate<VkExtensionProperties>(
      "vkEnumerateInstanceExtensionProperties", [&](uint32_t* count, VkExtensionProperties* items) {
        return TIRC_INSTANCE_FUNCTION(*this, vkEnumerateInstanceExtensionProperties)(nullptr, count, items);
      });
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "tirc", .apiVersion = VK_API_VERSION_1_1};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  if (offers(available, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  const char* const layer = "VK_LAYER_KHRONOS_validation";
  const VkValidationFeatureEnableEXT synchronization = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT validation{.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                           .enabledValidationFeatureCount = 1,
                                           .pEnabledValidationFeatures = &synchronization};
  hasDebugUtils_ = listener_ || offers(available, VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  if (hasDebugUtils_)
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  if (listener_) {
    extensions.push_back(VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME);
    info.pNext = &validation;
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &layer;
  }
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();
  check(TIRC_INSTANCE_FUNCTION(*this, vkCreateInstance)(&info, nullptr, &handle_), "vkCreateInstance");
  if (!listener_)
    return;
  const VkDebugUtilsMessengerCreateInfoEXT messenger{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = relay,
      .pUserData = &listener_};
  check(TIRC_INSTANCE_FUNCTION(*this, vkCreateDebugUtilsMessengerEXT)(handle_, &messenger, nullptr, &messenger_),
        "vkCreateDebugUtilsMessengerEXT");
}

Instance::~Instance() {
  if (isBorrowed_)
    return;
  if (messenger_ != VK_NULL_HANDLE)
    reinterpret_cast<PFN_vkDestroyDebugUtilsMessengerEXT>(getAddress_(handle_, "vkDestroyDebugUtilsMessengerEXT"))(
        handle_, messenger_, nullptr);
  reinterpret_cast<PFN_vkDestroyInstance>(getAddress_(handle_, "vkDestroyInstance"))(handle_, nullptr);
}

PFN_vkVoidFunction Instance::find(const char* name) const {
  const PFN_vkVoidFunction found = getAddress_ != nullptr ? getAddress_(handle_, name) : nullptr;
  if (found == nullptr)
    fail("the Vulkan loader has no {}; Vulkan 1.1 is needed", name);
  return found;
}

} // namespace tirc::vulkan
