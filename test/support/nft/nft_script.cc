#include "test/support/nft/nft_script.h"

#include "base/text.h"

namespace podloop::services {

void LoadScript(std::string_view script, std::vector<KernelRule>& rules) {
  std::string chain;
  for (const std::string_view line : Split(script, '\n')) {
    const std::vector<std::string_view> words = Words(line);
    if (line.starts_with("flush table") || line.starts_with("delete table")) {
      rules.clear();
    } else if (line.starts_with("flush chain") || line.starts_with("delete chain")) {
      std::erase_if(rules, [&](const KernelRule& rule) { return rule.chain == words.back(); });
    } else if (line.starts_with("chain ") || line == "}") {
      chain = line == "}" ? "" : words[1];
    } else if (!chain.empty() && !line.starts_with("type ")) {
      const std::vector<std::string_view> quoted = Split(line, '"');
      rules.push_back({chain, quoted.size() > 1 ? std::string(quoted[1]) : ""});
    }
  }
}

}  // namespace podloop::services
