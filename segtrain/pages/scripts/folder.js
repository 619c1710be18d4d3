// Says where the page is now, since its commands start from there and the folder may have moved.
import { find } from "dom";

if (location.protocol === "file:") {
  const path = decodeURIComponent(new URL(".", location).pathname).slice(0, -1);
  const onWindows = /^\/[a-z]:/i.test(path);
  find("#folder").textContent = location.host ? `//${location.host}${path}` : path.slice(onWindows ? 1 : 0);
}
