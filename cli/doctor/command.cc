#include "cli/doctor/command.h"

#include <memory>

#include "CLI/CLI.hpp"
#include "cli/doctor/doctor.h"
#include "cli/flags.h"

namespace opjudge {

void AddDoctorCommand(CLI::App& app, int& exit_status) {
  const auto options = std::make_shared<DoctorOptions>();
  DeliveryOptions& delivery = options->delivery;
  CLI::App* doctor =
      app.add_subcommand("doctor", "Check the installation and the way to a server, step by step");
  AddServerFlags(*doctor, delivery.server, delivery.tls, "A remote server", "an embedded one");
  doctor->add_option("--python", options->python, "The training's Python (default: opjudge's own)")
      ->type_name("PATH");
  doctor
      ->add_option("--device", options->device,
                   "Such as npu or cuda:1 (default: PyTorch's accelerator, or else cpu)")
      ->type_name("NAME");
  doctor->callback([doctor, options, &exit_status] {
    ChooseServer(*doctor, options->delivery.server, options->delivery.tls);
    exit_status = Examine(*options);
  });
}

}  // namespace opjudge
