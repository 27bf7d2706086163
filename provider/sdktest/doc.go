// Package sdktest runs Sluice with the libraries that the manual names: providers' SDKs over
// the transport, against stand-ins on loopback, and routers behind httplimit.
// It is a module of its own, so that users of Sluice inherit none of them.
package sdktest
