#!/usr/bin/env bash
# Packs an installation for Debian or Ubuntu. `make deb` runs this.
#
# Usage: tools/package/deb.sh STAGED VERSION OUT-FOLDER       (DEBFULLNAME and DEBEMAIL name the packer)
set -euo pipefail
umask 022

version=$2 out=$(realpath "$3")
architecture=$(dpkg --print-architecture)
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
cp -a "$1" "$root/usr"
cd "$root"

mkdir -p DEBIAN
for library in usr/lib/libdoppio-*.so.*; do
  name=${library##*/}
  echo "${name%.so.*} ${name##*.} doppio"
done >DEBIAN/shlibs
echo "activate-noawait ldconfig" >DEBIAN/triggers
strip --strip-unneeded usr/bin/* usr/lib/libdoppio-*.so.*
gzip -9n usr/share/man/man1/*

# MPI is loaded under a launcher alone, so the package does without it.
mapfile -t loaded < <(find "$root/usr/bin" "$root/usr/lib" -maxdepth 1 -type f ! -name 'libdoppio-mpi.*')
# dpkg-shlibdeps wants to stand in a source package.
mkdir debian && touch debian/control
depends=$(dpkg-shlibdeps -O --warnings=0 -xdoppio -l"$root/usr/lib" "${loaded[@]}")
rm -r debian

cat >DEBIAN/control <<END
Package: doppio
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The doppio project}${DEBEMAIL:+ <$DEBEMAIL>}
Section: science
Priority: optional
Installed-Size: $(du -sk usr | cut -f 1)
Depends: ${depends#shlibs:Depends=}, libopenblas0-openmp
Recommends: curl
Suggests: openmpi-bin, libfmt-dev, pkg-config, bash-completion
Description: speech recognition toolkit, with a drop-in for Kaldi's nnet1
 Trains acoustic models (DNN, LSTM, TDNN-F) on CPUs and GPUs, and transcribes
 and aligns audio with them. Its small programs join by pipes, and read and
 write Kaldi's files. Recipes, libraries and headers are included.
END
find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums
chmod 755 . DEBIAN
dpkg-deb --root-owner-group --build . "$out/doppio_${version}_$architecture.deb"
