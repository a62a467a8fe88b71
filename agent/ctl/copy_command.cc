#include "agent/ctl/commands.h"

namespace podloop::ctl {

Result<int> Copy(Client& /*client*/, const Options& /*options*/) { return Error{"cp is not available"}; }

}  // namespace podloop::ctl
