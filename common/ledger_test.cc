#include "common/ledger.h"

#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace opjudge {
namespace {

constexpr std::chrono::milliseconds kPatience{100};

TEST(LedgerTest, WhatPrecedesSettlingOrAbandoningIsSeenAfterIt) {
  const auto memory = SharedMemory::Create(Ledger::kBytes);
  Ledger& ledger = Ledger::In(*memory);
  std::vector<uint64_t> verdicts(10'000);
  const std::jthread agent([&] {
    for (uint64_t call = 0; call < verdicts.size(); ++call) {
      verdicts[call] = call;
      ledger.Settle(call + 1);
    }
    ledger.Abandon("the disk is full");
  });
  for (uint64_t call = 0; call < verdicts.size(); ++call) {
    while (ledger.settled() <= call) ledger.Await(call + 1, kPatience);
    ASSERT_EQ(verdicts[call], call);
  }
  while (!ledger.abandoned()) ledger.Await(verdicts.size() + 1, kPatience);
  EXPECT_EQ(ledger.reason(), "the disk is full");
}

}  // namespace
}  // namespace opjudge
