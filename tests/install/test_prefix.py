"""An installed prefix, moved after it was installed."""
import re
import shlex

from adopt import Case, build, install, run


def list_symbols(*arguments):
    return [line.split()[0] for line in run("nm", "--portability", *arguments).splitlines() if line]


class Prefix(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        install(cls.directory / "first")
        cls.prefix = (cls.directory / "first").rename(cls.directory / "prefix")
        cls.lib = next(cls.prefix.rglob("liboutwait.a")).parent
        cls.command = cls.prefix / "bin/outwait"
        cls.libraries = list(cls.lib.glob("*.so"))

    def test_cmake_builds_with_the_shared_library(self):
        project = self.create_project(self.command, "shop")
        build(project, f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DOUTWAIT_STATIC=OFF",
              "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
        self.assertIn("-fstack-clash-protection",
                      (project / "build/compile_commands.json").read_text())
        self.assertRegex(run("readelf", "-d", project / "build/shop"), r"\[liboutwait\.so\.\d")
        self.assert_serves_a_fan_out(project / "build/shop", project)

    def test_pkg_config_links_both_kinds_with_each_driver(self):
        for library in self.libraries:
            name = library.stem.removeprefix("lib").replace("_", "-")
            driver = name.partition("-")[2]
            register = {"": "", "redis": 'ow_app_redis(app, "cache");'}.get(
                driver, f"ow_app_{driver}(app);")
            source, program = self.directory / "main.c", self.directory / "main"
            source.write_text("#include <outwait.h>\nint main(int argc, char **argv) {"
                              f"ow_app *app = ow_app_new(argc, argv); {register}"
                              "return ow_app_run(app); }")
            for package in name, name + "-static":
                with self.subTest(package):
                    flags = shlex.split(run("pkg-config", "--cflags", "--libs", package,
                                            env={"PKG_CONFIG_PATH": str(self.lib / "pkgconfig")}))
                    self.assertIn("-fstack-clash-protection", flags)
                    run("cc", "-Werror", source, *flags, "-o", program)
                    env = {"LD_LIBRARY_PATH": str(self.lib) if package == name else ""}
                    self.assertIn("server.port", run(program, "--help", env=env))

    def test_exactly_what_the_headers_name_is_exported(self):
        text = "".join(header.read_text() for header in self.prefix.glob("include/outwait/*.h"))
        named = set(re.findall(r"\bow_\w+", re.sub(r"(?s)/\*.*?\*/", "", text)))
        named -= set(re.findall(r"#define (ow_\w+)\(", text))
        for library in self.libraries:
            defined = set(list_symbols("--defined-only", "--extern-only",
                                       library.with_suffix(".a")))
            exported = {symbol.partition("@")[0]
                        for symbol in list_symbols("--dynamic", "--defined-only", library)
                        if "OUTWAIT_PRIVATE" not in symbol and not symbol.startswith("OUTWAIT_")}
            self.assertEqual(exported, named & defined, library.name)

    def test_thread_locals_need_no_call(self):
        for library in self.libraries:
            self.assertNotIn("__tls_get_addr", run("nm", "--dynamic", library))

    def test_no_stack_is_executable(self):
        for library in self.libraries:
            self.assertRegex(run("readelf", "-lW", library), r"GNU_STACK.* RW ")
