import process from "node:process";

export default {
  esbuild: { jsx: "automatic" },
  build: {
    target: "es2022",
    // The Content-Security-Policy allows no data: URLs.
    assetsInlineLimit: 0,
    modulePreload: false,
    reportCompressedSize: false,
    rollupOptions: {
      // It is most of the build's time, and the minifier drops nearly as much.
      treeshake: false,
      // The libraries' "use client" means nothing without server components.
      onwarn: (warning, warn) => warning.code === "MODULE_LEVEL_DIRECTIVE" || warn(warning),
    },
  },
  // `npm run dev` serves the console with the API of a running Baton behind it.
  server: { proxy: { "/api": process.env.BATON_URL ?? "http://127.0.0.1:8080" } },
};
