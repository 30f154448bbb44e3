package embedded

import (
	"os"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// disableMaxPrivilege is CreateRestrictedToken's flag DISABLE_MAX_PRIVILEGE.
const disableMaxPrivilege = 0x1

var createRestrictedToken = windows.NewLazySystemDLL("advapi32.dll").NewProc("CreateRestrictedToken")

// getServerToken returns 0 unless this process is in a group whose members postgres.exe refuses to run for.
// It then returns the process's token with those groups disabled, as pg_ctl does. The token is never closed.
var getServerToken = sync.OnceValues(func() (windows.Token, error) {
	var groups []windows.SIDAndAttributes
	for _, group := range []windows.WELL_KNOWN_SID_TYPE{windows.WinBuiltinAdministratorsSid, windows.WinBuiltinPowerUsersSid} {
		sid, err := windows.CreateWellKnownSid(group)
		if err != nil {
			return 0, err
		}
		isMember, err := windows.Token(0).IsMember(sid) // 0 is the calling thread's token
		if err != nil {
			return 0, err
		}
		if isMember {
			groups = append(groups, windows.SIDAndAttributes{Sid: sid})
		}
	}
	if len(groups) == 0 {
		return 0, nil
	}
	return restrictToken(groups)
})

func restrictToken(disabledGroups []windows.SIDAndAttributes) (windows.Token, error) {
	var own, restricted windows.Token
	if err := windows.OpenProcessToken(windows.CurrentProcess(), windows.TOKEN_ALL_ACCESS, &own); err != nil {
		return 0, os.NewSyscallError("OpenProcessToken", err)
	}
	defer own.Close()
	succeeded, _, err := createRestrictedToken.Call(uintptr(own), disableMaxPrivilege,
		uintptr(len(disabledGroups)), uintptr(unsafe.Pointer(&disabledGroups[0])), 0, 0, 0, 0, uintptr(unsafe.Pointer(&restricted)))
	if succeeded == 0 {
		return 0, os.NewSyscallError("CreateRestrictedToken", err)
	}
	if err := setDefaultDACL(restricted); err != nil {
		_ = restricted.Close() // err is the cause to report
		return 0, err
	}
	return restricted, nil
}

// setDefaultDACL grants the token's user access to the objects that the server creates. An administrator's
// default grants it to the disabled group, so the server could not open its own pipes and child processes.
func setDefaultDACL(token windows.Token) error {
	user, err := token.GetTokenUser()
	if err != nil {
		return os.NewSyscallError("GetTokenInformation", err)
	}
	descriptor, err := windows.SecurityDescriptorFromString("D:(A;;GA;;;SY)(A;;GA;;;" + user.User.Sid.String() + ")")
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(descriptor)
	var info struct{ dacl *windows.ACL } // TOKEN_DEFAULT_DACL
	if info.dacl, _, err = descriptor.DACL(); err != nil {
		return err
	}
	err = windows.SetTokenInformation(token, windows.TokenDefaultDacl, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return os.NewSyscallError("SetTokenInformation", err)
}
