/* Takes the place of libjbig in a wheel. Debian's libtiff links to that, and it is under the GPL.
   It decodes only a kind of fax, which is then refused. */

enum { kAborted = 4 << 4 };

int jbg_dec_in(void) { return kAborted; }
int jbg_newlen(void) { return kAborted; }
const char* jbg_strerror(void) { return "this build has no JBIG"; }
unsigned long jbg_dec_getsize(void) { return 0; }
void* jbg_dec_getimage(void) { return 0; }
void jbg_dec_init(void) {}
void jbg_dec_free(void) {}
void jbg_enc_init(void) {}
void jbg_enc_out(void) {}
void jbg_enc_free(void) {}
