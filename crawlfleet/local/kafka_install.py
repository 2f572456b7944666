"""Finds or downloads Apache Kafka's jars, and a Java to run them."""

import functools
import os
import shutil
from pathlib import Path

from crawlfleet.local.child import Child
from crawlfleet.local.downloads import cached, conda_prefix, on_path
from crawlfleet.utils.errors import UsageError

VERSION = "4.3.2"
_COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>crawlfleet</groupId>
  <artifactId>kafka</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""


@functools.cache
def java_program() -> Path:
    """Java 17+ from PATH, else conda-forge's, downloaded once."""
    return on_path("java", "-version", 17) or _conda_program("java")


def kafka_libs() -> Path:
    """The folder of Kafka's jars: KAFKA_HOME's, else those that Maven resolves, once."""
    if home := os.environ.get("KAFKA_HOME"):
        libs = Path(home, "libs").absolute()
        if not any(libs.glob("kafka_2.*.jar")):
            raise UsageError(
                f"KAFKA_HOME is {home}, but {libs} holds no Kafka; "
                "point it at an unpacked Apache Kafka 4, or unset it"
            )
        return libs
    what = f"Apache Kafka {VERSION} with Maven"
    remedy = "set KAFKA_HOME to an unpacked Apache Kafka 4"
    return cached(f"kafka-{VERSION}", what, remedy, _resolve) / "libs"


def _conda_program(name: str) -> Path:
    # Installed together, since conda-forge's Maven would bring a second Java of its own.
    specs = ["openjdk=21", "maven=3.9"]
    return conda_prefix("java", specs, "put Java 17 or later and Maven on PATH") / "bin" / name


def _resolve(folder: Path) -> None:
    java = java_program()
    # Maven prefers JAVA_HOME, which may be stale; without it, it takes the first Java on PATH.
    env = {"JAVA_HOME": "", "PATH": f"{java.parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    maven = on_path("mvn", "--version", 3) or _conda_program("mvn")
    (folder / "pom.xml").write_text(_POM)
    # A repository of its own leaves the user's untouched; their mirror settings still apply.
    repository = folder / "repository"
    command: list[str | Path] = [
        *(maven, "--batch-mode", "--quiet", "--strict-checksums", "--file", folder / "pom.xml"),
        *(f"-Dmaven.repo.local={repository}", f"-DoutputDirectory={folder / 'libs'}"),
        *("-DincludeScope=runtime", _COPY_DEPENDENCIES),
    ]
    Child("Maven", command, env=env, log=folder / "download.log").run()
    shutil.rmtree(repository)
