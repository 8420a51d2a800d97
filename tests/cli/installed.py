"""An installed copy of the build under test, and programs built against it."""
import json

from harness import SKID, need, run


class Installed:
    def __init__(self, root):
        self.root = root
        run(need("meson"), "install", "--no-rebuild", "-C", SKID.parent, "--destdir", root)
        options = {option["name"]: option["value"]
                   for option in json.loads((SKID.parent / "meson-info/intro-buildoptions.json").read_text())}
        self.prefix = root / options["prefix"].lstrip("/")
        self.libraries = self.prefix / options["libdir"]
        self.sanitizer = [] if options["b_sanitize"] == "none" else [f"-fsanitize={options['b_sanitize']}"]

    def pkg_config(self, *arguments):
        return run("pkg-config", *arguments, "libskid", env={
            "PKG_CONFIG_LIBDIR": str(self.libraries / "pkgconfig"), "PKG_CONFIG_SYSROOT_DIR": str(self.root),
        }).stdout.split()

    def build(self, source, *flags):
        """Compiles with no path into the checkout but that of `source`."""
        output = self.root / source.stem
        if not output.exists():
            run("g++" if source.suffix == ".cc" else "gcc", "-O2", "-g", "-Wall", "-Wextra", "-Werror", *flags,
                *self.sanitizer, source, "-o", output, *self.pkg_config("--cflags", "--libs"),
                f"-Wl,-rpath,{self.libraries}")
        return output
