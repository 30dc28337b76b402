"""The .deb. It is unpacked and its installation simulated, so the system is left as it was."""
from adopt import Case, build, run
from harness import BUILD


class Package(Case):
    def test_it_builds_an_application(self):
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", self.directory)
        package, = self.directory.glob("outwait_*.deb")
        depends = run("dpkg-deb", "--field", package, "Depends")
        self.assertIn("libssl-dev", depends)
        self.assertRegex(depends, r"libc6 \(>= ")
        self.assertRegex(depends, r"libstdc\+\+6 \(>= ")
        run("apt-get", "install", "--simulate", "--no-install-recommends", package)

        run("dpkg-deb", "--extract", package, self.directory / "root")
        prefix = self.directory / "root/usr"
        project = self.create_project(prefix / "bin/outwait", "shop")
        for static in "ON", "OFF":
            build(project, f"-DCMAKE_PREFIX_PATH={prefix}", f"-DOUTWAIT_STATIC={static}")
            self.assert_serves_a_fan_out(project / "build/shop", project)
