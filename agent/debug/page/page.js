// Starts the page. A browser never asks again for a module that has failed to load, as one may when the agent restarts
// or the network changes, so then the page starts over.

import("./refresh.js").catch((error) => {
  console.warn(error);
  setTimeout(() => location.reload(), 2000);
});
