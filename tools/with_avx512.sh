#!/usr/bin/env bash
# Runs an x86-64 program on an emulated processor that has AVX-512: Bochs boots Linux, with one core,
# no display and no network. The program gets its shared libraries and the SURD_* variables, and a
# copy of each argument that is a file. Its output, standard error included, is printed as it comes.
#
#   with_avx512.sh PROGRAM [ARG...]
#
# The exit status is the program's; 124 after TIME_LIMIT seconds (900); 125 if it did not get to run.
set -euo pipefail
trap 'exit 125' ERR
tools=$(cd "$(dirname "$0")" && pwd)
folder=$(dirname "$tools")/build/bochs
time_limit=${TIME_LIMIT:-900}
# Bochs 2.7 rounds a tie away from zero when it converts to float16, so the tests leave that out.
SURD_TEST_NO_FLOAT16=1

quote() { printf "'%s' " "${@//\'/\'\\\'\'}"; }

# The package is unpacked, never installed, so this machine boots as before.
fetch_kernel() (
    cd "$scratch"
    apt-cache show linux-image-cloud-amd64 >/dev/null 2>&1 || apt-get update -qq >&2
    apt-get download -qq -o APT::Sandbox::User= \
        "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')"
    dpkg-deb --fsys-tarfile linux-image-*.deb | tar x ./boot
    mv boot/vmlinuz-* "$folder/vmlinuz"
)

# Files keep their paths, so run paths and relative arguments hold.
carry() {
    for file in "$@"; do install -D "$file" "$scratch/root$(realpath -s "$file")"; done
}

libraries() { ldd "$1" 2>/dev/null | grep -o '/[^ ]*' || true; }

make_root() {
    mkdir -p "$scratch"/root{/dev,/proc,/sys,/tmp,"$PWD"}
    install "$(command -v busybox)" "$scratch/root/busybox"
    for argument in "$@"; do [ ! -f "$argument" ] || carry "$argument"; done
    mapfile -t needed < <(libraries "$1"; libraries "$scratch/root/busybox")
    carry "${needed[@]}"
    {
        echo '#!/busybox sh'
        echo '/busybox mount -t devtmpfs dev /dev; /busybox mount -t proc proc /proc'
        echo '/busybox mount -t sysfs sys /sys; exec 3<>/dev/ttyS1; /busybox stty raw 115200 <&3'
        for name in "${!SURD_@}"; do echo "export $(quote "$name=${!name}")"; done
        echo "cd $(quote "$PWD")"
        echo "$(quote "$@") </dev/null >&3 2>&3"
        # stty waits until the output has left.
        echo 'status=$?; /busybox stty raw <&3; echo "exit status $status"; /busybox stty raw'
        echo '/busybox reboot -fn'
    } >"$scratch/root/init"
    chmod +x "$scratch/root/init"
}

make_disc() {
    mkdir "$scratch/disc"
    (cd "$scratch/root" && find . | busybox cpio -o -H newc 2>/dev/null) >"$scratch/disc/initrd"
    cp "$folder/vmlinuz" /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 \
        "$scratch/disc"
    # Bochs 2.7 reports a wrong size for XSAVE's compact form, and Linux would then turn AVX off.
    # A reboot is a triple fault, which ends Bochs. The last two lines only shorten the boot.
    echo "DEFAULT vmlinuz initrd=initrd console=ttyS0,115200 quiet clearcpuid=xsaves,xsavec" \
        "panic=-1 reboot=t" \
        "nokaslr nosmp noreplace-smp acpi=off pci=off mitigations=off audit=0 cryptomgr.notests" \
        "init_on_alloc=0 lsm=lockdown lockdown=confidentiality initcall_blacklist=trace_eval_init" \
        >"$scratch/disc/isolinux.cfg"
    xorriso -report_about SORRY -as mkisofs -quiet -o "$scratch/disc.iso" -b isolinux.bin -no-emul-boot \
        -boot-load-size 4 -boot-info-table "$scratch/disc" 2>/dev/null
}

boot() {
    cd "$scratch"
    cat >bochsrc <<END
cpu: model=corei7_skylake_x, ips=200000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/bochs/VGABIOS-lgpl-latest
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
display_library: term
sound: driver=dummy
speaker: enabled=0
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=output
panic: action=fatal
log: log
END
    echo continue >commands # Debian's build starts in its debugger
    touch console output
    TERM=dumb timeout --foreground -s KILL "$time_limit" bochs -f bochsrc -rc commands \
        </dev/null >screen 2>&1 &
    emulator=$!
    tail -c +1 -s 0.1 -f --pid $emulator output
    wait $emulator && ended=0 || ended=$?
    emulator=
}

[ $# -gt 0 ] || { echo "usage: with_avx512.sh PROGRAM [ARG...]" >&2; exit 125; }
program=$(type -P "$1") || { echo "with_avx512.sh: $1 is not a program" >&2; exit 125; }
"$tools/require.sh" bochs
mkdir -p "$folder"
scratch=$(mktemp -d "$folder/run.XXXXXX")
emulator=
# To timeout, an alarm means that the time is up.
trap '[ -z "$emulator" ] || kill -ALRM $emulator; rm -rf "$scratch"' EXIT
[ -f "$folder/vmlinuz" ] || fetch_kernel
make_root "$program" "${@:2}"
make_disc
boot

status=$(sed -n 's/.*exit status \([0-9]*\).*/\1/p' console)
[ -z "$status" ] || exit "$status"
if [ "$ended" = 137 ]; then
    echo "with_avx512.sh: stopped after $time_limit s" >&2
    exit 124
fi
echo "with_avx512.sh: the emulated machine stopped early" >&2
tail -n 20 console screen log >&2
exit 125
