#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace opjudge {

// The workers' time that someone has had, with that of the turns that are still running.
class TimeUsed {
 public:
  // Since any fixed moment.
  using Time = std::chrono::duration<double>;

  void Begin(Time now) {
    base_ -= now;
    ++running_;
  }
  void End(Time now) {
    base_ += now;
    --running_;
  }
  Time At(Time now) const { return base_ + running_ * now; }
  void RaiseTo(Time least, Time now) { base_ += std::max(least - At(now), Time::zero()); }

 private:
  Time base_{};
  int running_ = 0;
};

// Gives the next turn to the member that has had the least time. A member has a `TimeUsed used`.
template <typename Member>
class Rota {
 public:
  bool empty() const { return members_.empty(); }

  // Time in which it wanted no turn earns it no credit.
  void Join(Member& member, TimeUsed::Time now) {
    member.used.RaiseTo(least_, now);
    members_.push_back(&member);
  }
  void Leave(Member& member) { std::erase(members_, &member); }

  // There must be a member.
  Member& Next(TimeUsed::Time now) {
    Member& next = **std::ranges::min_element(
        members_, {}, [now](const Member* member) { return member->used.At(now); });
    least_ = std::max(least_, next.used.At(now));
    return next;
  }

 private:
  std::vector<Member*> members_;
  TimeUsed::Time least_{};
};

}  // namespace opjudge
