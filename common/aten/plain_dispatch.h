#pragma once

#include <ATen/record_function.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

namespace opjudge {

// While one lives, this thread's calls go straight to the backend's kernel, unobserved.
class PlainDispatch {
 private:
  at::RecordFunctionGuard unobserved_{false};
  c10::impl::ForceDispatchKeyGuard keys_{c10::DispatchKeySet(c10::DispatchKey::BackendSelect),
                                         c10::default_excluded_set |
                                             c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                             c10::python_ks};
};

}  // namespace opjudge
