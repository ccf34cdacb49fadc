/* Calls bits/pool.c, built with -Dmain=use_pool, from outside its folder. */
#undef main

int use_pool(void);

int main(void) { return use_pool(); }
