// Node loads this as it starts. An older one could not parse the reporters, and runs without them.
"use strict";

if (parseInt(process.versions.node, 10) >= 16) require("./node.cjs");
