#include "server/service/mailbox.h"

#include <array>
#include <thread>
#include <utility>
#include <vector>

#include "gtest/gtest.h"

namespace opjudge {
namespace {

TEST(MailboxTest, EachSendersItemsArriveOnceAndInOrder) {
  constexpr int kSenders = 4;
  constexpr int kItems = 5'000;
  Mailbox<std::pair<int, int>> mailbox;
  const std::jthread closer([&] {
    std::array<std::thread, kSenders> senders;
    for (int sender = 0; sender < kSenders; ++sender) {
      senders.at(sender) = std::thread([&mailbox, sender] {
        for (int item = 0; item < kItems; ++item) mailbox.Put({sender, item});
      });
    }
    for (std::thread& sender : senders) sender.join();
    mailbox.Close();
  });
  std::vector<int> received(kSenders);
  for (auto items = mailbox.TakeAll(); !items.empty(); items = mailbox.TakeAll()) {
    for (const auto& [sender, item] : items) ASSERT_EQ(item, received[sender]++);
  }
  EXPECT_EQ(received, std::vector(kSenders, kItems));
}

}  // namespace
}  // namespace opjudge
