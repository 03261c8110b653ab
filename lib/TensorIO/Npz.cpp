// Reads NumPy's .npz format: a zip archive of .npy files, each stored or deflated.

#include "TensorIO/Libzip.h"
#include "TensorIO/Npy.h"
#include "TensorIO/StoredTensor.h"

#include <mutex>

namespace tirc {
namespace {

/// Deflate's best: 258 bytes for two bits. So the memory that an archive can ask for is in step with its size.
constexpr uint64_t kBestDeflateRatio = 1032;
/// NumPy itself refuses a header of more than 10,000 bytes.
constexpr uint64_t kLongestNpyHeader = 10'240;

struct ArchiveMember {
  uint64_t index = 0;
  std::string name; ///< Without ".npy".
  uint64_t size = 0;
  uint64_t packedSize = 0;
  uint16_t method = 0;
};

class Archive {
public:
  explicit Archive(FileBytes file) : file_(std::move(file)), archive_(open(), zip_.zip_discard) {}

  [[nodiscard]] std::vector<ArchiveMember> members() const {
    std::vector<ArchiveMember> members;
    uint64_t unclaimedBytes = file_.bytes.size();
    const auto count = static_cast<uint64_t>(zip_.zip_get_num_entries(archive_.get(), 0));
    for (uint64_t index = 0; index < count; ++index) {
      zip_stat_t status{};
      if (zip_.zip_stat_index(archive_.get(), index, 0, &status) != 0)
        fail("the file is cut short or damaged: {}", zip_.zip_strerror(archive_.get()));
      if (status.comp_size > unclaimedBytes)
        fail("the file is cut short or damaged: its arrays take more bytes than it has");
      unclaimedBytes -= status.comp_size;
      std::string_view name = status.name;
      if (constexpr std::string_view kSuffix = ".npy"; name.ends_with(kSuffix))
        name.remove_suffix(kSuffix.size());
      members.push_back({index, std::string(name), status.size, status.comp_size, status.comp_method});
    }
    return members;
  }

  [[nodiscard]] NpyHeader header(const ArchiveMember& member) const {
    const std::scoped_lock lock(mutex_);
    std::string start(std::min(member.size, kLongestNpyHeader), '\0');
    readExactly(member, openMember(member), start.data(), start.size());
    try {
      return NpyHeader::parse(start, member.size);
    } catch (const Error& error) {
      fail("in the array '{}': {}", member.name, error.what());
    }
  }

  [[nodiscard]] std::shared_ptr<TensorData> read(const ArchiveMember& member) const {
    const NpyHeader layout = header(member);
    const std::shared_ptr<TensorData> stored = TensorData::onHost(layout.shaped);
    {
      const std::scoped_lock lock(mutex_);
      const Stream stream = openMember(member);
      std::string skipped(layout.dataOffset, '\0');
      readExactly(member, stream, skipped.data(), skipped.size());
      readExactly(member, stream, stored->host.get(), stored->byteCount());
      // libzip compares the checksum when it is asked for more than there is.
      if (readSome(member, stream, skipped.data(), 1) != 0)
        fail("the array '{}' is damaged: it is longer than the archive says", member.name);
    }
    return layout.normalize(stored);
  }

private:
  using Stream = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

  [[nodiscard]] zip_t* open() const {
    zip_error_t error;
    zip_.zip_error_init(&error);
    const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> finisher(&error, zip_.zip_error_fini);
    zip_source_t* source = zip_.zip_source_buffer_create(file_.bytes.data(), file_.bytes.size(), 0, &error);
    if (source == nullptr)
      throw std::bad_alloc();
    // The archive owns the source only once it is open.
    if (zip_t* archive = zip_.zip_open_from_source(source, ZIP_RDONLY, &error))
      return archive;
    zip_.zip_source_free(source);
    fail("the file is cut short or damaged: {}", zip_.zip_error_strerror(&error));
  }

  [[nodiscard]] Stream openMember(const ArchiveMember& member) const {
    if (member.method != ZIP_CM_STORE && member.method != ZIP_CM_DEFLATE)
      fail("the array '{}' is compressed by method {}; a .npz file has only deflate", member.name, member.method);
    if (member.size > member.packedSize * (member.method == ZIP_CM_STORE ? 1 : kBestDeflateRatio))
      fail("the array '{}' is damaged: {} bytes cannot unpack to {}", member.name, member.packedSize, member.size);
    Stream stream(zip_.zip_fopen_index(archive_.get(), member.index, 0), zip_.zip_fclose);
    if (!stream)
      fail("the array '{}' cannot be read: {}", member.name, zip_.zip_strerror(archive_.get()));
    return stream;
  }

  size_t readSome(const ArchiveMember& member, const Stream& stream, void* to, size_t size) const {
    const zip_int64_t count = zip_.zip_fread(stream.get(), to, size);
    if (count >= 0)
      return static_cast<size_t>(count);
    zip_error_t* error = zip_.zip_file_get_error(stream.get());
    fail("the array '{}' is damaged: {}", member.name,
         zip_.zip_error_code_zip(error) == ZIP_ER_CRC ? "its checksum does not match" : zip_.zip_error_strerror(error));
  }

  void readExactly(const ArchiveMember& member, const Stream& stream, void* to, size_t size) const {
    constexpr size_t kChunkBytes = size_t{1} << 30; // zlib counts in 32 bits.
    for (size_t done = 0; done < size;) {
      const size_t count = readSome(member, stream, static_cast<char*>(to) + done, std::min(size - done, kChunkBytes));
      if (count == 0)
        fail("the array '{}' is damaged: it is shorter than the archive says", member.name);
      done += count;
    }
  }

  const Libzip zip_{};
  const FileBytes file_;
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive_;
  /// libzip lets one thread at a time use an archive.
  mutable std::mutex mutex_;
};

} // namespace

TensorsByName listNpz(const FileBytes& file) {
  const auto archive = std::make_shared<const Archive>(file);
  TensorsByName tensors;
  for (const ArchiveMember& member : archive->members()) {
    StoredTensor tensor{[archive, member] { return archive->header(member).shaped; },
                        [archive, member] { return archive->read(member); }};
    if (!tensors.emplace(member.name, std::move(tensor)).second)
      fail("the name '{}' appears twice", member.name);
  }
  return tensors;
}

} // namespace tirc
