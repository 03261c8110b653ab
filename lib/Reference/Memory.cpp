#include "Reference/Memory.h"

namespace tirc::reference {

const Stamp* History::noteRead(const Stamp& now) {
  const bool isSameThread =
      reads[1].launch == now.launch && reads[1].group == now.group && reads[1].thread == now.thread;
  // The first reader of a launch's earlier workgroup must not be forgotten: it races with any later write.
  const bool keepsFirst = reads[0].launch == now.launch && reads[0].group != now.group;
  if (!isSameThread && !keepsFirst)
    reads[0] = reads[1];
  reads[1] = now;
  return write.isConcurrentWith(now) ? &write : nullptr;
}

const Stamp* History::noteWrite(const Stamp& now, bool changesValue) {
  if (!changesValue) {
    // Threads that store one value may each read it back.
    if (write.isConcurrentWith(now))
      equalWrite = std::exchange(write, {});
    else if (!equalWrite.isConcurrentWith(now))
      equalWrite = now;
    return nullptr;
  }
  for (const Stamp* earlier : {&write, &equalWrite, reads.data(), &reads[1]})
    if (earlier->isConcurrentWith(now))
      return earlier;
  write = now;
  return nullptr;
}

const Memory::Byte* Memory::find(int64_t offset) const {
  const auto page = pages_.find(offset / kPageBytes);
  return page == pages_.end() ? nullptr : &page->second[static_cast<size_t>(offset % kPageBytes)];
}

void Memory::absorb(const Memory& other) {
  for (const auto& [number, bytes] : other.pages_)
    for (size_t i = 0; i < bytes.size(); ++i)
      if (bytes[i].isWritten)
        pages_[number][i] = bytes[i];
}

} // namespace tirc::reference
