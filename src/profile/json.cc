#include <nlohmann/json.hpp>

#include "profile/report.h"

namespace doppio {
namespace {

using Json = nlohmann::ordered_json;

// Rises only if a field changes its meaning; new fields may come at any time.
constexpr int kFormatVersion = 1;

}  // namespace

std::string FormatJson(const Report& report) {
  const Profile& profile = report.profile;
  Json ops = Json::array();
  for (const OpRecord& op : profile.ops) {
    ops.push_back({{"name", op.name},
                   {"calls", op.calls},
                   {"seconds", op.seconds},
                   {"flops", op.flops},
                   {"bytes", op.bytes}});
  }
  const Json line = {{"format_version", kFormatVersion},
                     {"iteration", report.iteration},
                     {"device", report.device},
                     {"precision", report.precision},
                     {"frames", report.frames},
                     {"padding", report.padding.value_or(0)},
                     {"notes", report.notes},
                     {"wall_s", profile.wall_s},
                     {"loss", report.loss ? Json(*report.loss) : Json()},
                     {"cv_loss", report.cv_loss ? Json(*report.cv_loss) : Json()},
                     {"data_wait_s", profile.data_wait_s},
                     {"overlap_s", profile.overlap_s},
                     {"between_ops_s", profile.between_ops_s},
                     {"ops", ops}};
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace doppio
