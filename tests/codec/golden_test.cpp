#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "codec/reference_decoder.hpp"
#include "codec/samples.hpp"

namespace plait::test {
namespace {

TEST(Golden, TheReferenceDecoderAgreesOnEveryFile) {
  int streams = 0;
  for (const auto& entry : std::filesystem::directory_iterator(GOLDEN_FOLDER)) {
    if (entry.path().extension() != ".pltz") continue;
    Bytes stream(entry.file_size());
    std::ifstream(entry.path(), std::ios::binary)
        .read(reinterpret_cast<char*>(stream.data()), std::ssize(stream));
    EXPECT_TRUE(same_bytes(reference_decode(stream), decompressed(stream))) << entry.path();
    ++streams;
  }
  EXPECT_GE(streams, 9);
}

}  // namespace
}  // namespace plait::test
