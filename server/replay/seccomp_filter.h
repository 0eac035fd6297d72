// Rules for system calls, for all threads of this process. Throws std::system_error.
#pragma once

#include <seccomp.h>

#include <cerrno>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <new>
#include <system_error>

namespace opjudge {

inline scmp_arg_cmp Is(unsigned argument, scmp_datum_t value) {
  return {argument, SCMP_CMP_EQ, value};
}

inline scmp_arg_cmp IsNot(unsigned argument, scmp_datum_t value) {
  return {argument, SCMP_CMP_NE, value};
}

inline scmp_arg_cmp HasBits(unsigned argument, scmp_datum_t mask, scmp_datum_t bits) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, bits};
}

class Filter {
 public:
  using Conditions = std::initializer_list<scmp_arg_cmp>;

  // `otherwise` is the action where no rule applies, and no rule may repeat it.
  explicit Filter(uint32_t otherwise) : context_(seccomp_init(otherwise), &seccomp_release) {
    if (!context_) throw std::bad_alloc();
    Check(seccomp_attr_set(context_.get(), SCMP_FLTATR_API_SYSRAWRC, 1));
    Check(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_NNP, 1));
    Check(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_TSYNC, 1));
    // Before Linux 5.16, a filter would otherwise turn on a mitigation that slows arithmetic. Those
    // that refuse this attribute have no such mitigation.
    seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_SSB, 1);
  }

  void Allow(std::initializer_list<int> calls) {
    for (const int call : calls) AllowIf(call, {});
  }

  void AllowIf(int call, Conditions conditions) { Add(SCMP_ACT_ALLOW, call, conditions); }

  void Deny(std::initializer_list<int> calls) {
    for (const int call : calls) DenyIf(call, {});
  }

  void DenyIf(int call, Conditions conditions) { Add(SCMP_ACT_ERRNO(EPERM), call, conditions); }

  void Fail(int call, int error) { Add(SCMP_ACT_ERRNO(error), call, {}); }

  void Load() { Check(seccomp_load(context_.get())); }

 private:
  static void Check(int result) {
    if (result < 0) throw std::system_error(-result, std::generic_category(), "seccomp");
  }

  void Add(uint32_t action, int call, Conditions conditions) {
    Check(seccomp_rule_add_array(context_.get(), action, call, conditions.size(),
                                 conditions.begin()));
  }

  std::unique_ptr<void, decltype(&seccomp_release)> context_;
};

}  // namespace opjudge
