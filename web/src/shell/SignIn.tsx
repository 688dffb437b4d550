// Asks for a token when the server wants one. The token is exchanged for a cookie, and is not kept.
import { useEffect, useState, type ReactNode } from "react";
import { ApiError, needsSignIn, get, post, remove, type Schema } from "../api/client";
import { queries, useApi } from "../api/queries";
import { SessionContext, useSession } from "../api/session";
import { shellWord } from "../format";
import { ONCE, useAction } from "../ui/action";
import { Button, Copy, ErrorNotice, Loaded, Notice } from "../ui/basics";
import { closeDialog, ActionButton, fieldsOf, Input } from "../ui/dialogs";
import { Icon } from "../ui/Icon";
import { dismissAll, Reports } from "../ui/reports";
import { Revealed } from "../ui/Revealed";
import logo from "./logo.svg";

/** Shows its children once the server has said who the operator is. */
export function RequireSession({ children }: { children: ReactNode }) {
  return needsSignIn.use() ? <SignIn /> : <WithSession>{children}</WithSession>;
}

function WithSession({ children }: { children: ReactNode }) {
  const session = useApi("/session", {});
  // Until the server answers, which it does not while it starts.
  useApi("/session", {}, { refetchInterval: !session.data && 2000 });
  const { data } = session;
  if (data && data.role !== "sender") return <SessionContext value={data}>{children}</SessionContext>;
  return (
    <SignInFrame>
      <Loaded from={session}>
        {(sender) => (
          <SessionContext value={sender}>
            <Notice tone="amber">
              A sender may not read anything. Sign in with the token of a viewer, an operator or an admin.
            </Notice>
            <div className="row apart">
              <Account />
            </div>
            <Reports />
          </SessionContext>
        )}
      </Loaded>
    </SignInFrame>
  );
}

function SignInFrame({ children }: { children: ReactNode }) {
  return (
    <main className="sign-in">
      <h1 className="row">
        <img src={logo} alt="" />
        Baton
      </h1>
      {children}
    </main>
  );
}

/** Without the server's database, the command would make a token in a new one. */
function TokenCommand() {
  const [database, setDatabase] = useState<Schema["DatabaseOption"] | null>();
  useEffect(() => {
    get("/session", {}).catch((error: unknown) => error instanceof ApiError && setDatabase(error.problem.database));
  }, []);
  if (!database) return null;
  const isUrl = database.option === "--database-url";
  const value = database.value ? shellWord(database.value) : isUrl ? "URL" : "FOLDER";
  const command = `baton token create NAME --role admin ${database.option} ${value}`;
  return (
    <div className="muted">
      To make a token, run this beside the server
      {!database.value
        ? `, with the ${isUrl ? "URL" : "folder"} of its database`
        : isUrl && ", with any password in PGPASSWORD"}
      :
      <div className="command">
        <code>{command}</code>
        <Copy text={command} what="the command" />
      </div>
    </div>
  );
}

function SignIn() {
  // Nothing that one person has read or begun is left for the next.
  useEffect(() => {
    document.title = "Sign in · Baton";
    closeDialog();
    dismissAll();
    queries.removeQueries();
  }, []);
  const signIn = useAction((token: string) => post("/session", {}, { token }).then(() => needsSignIn.set(false)));
  return (
    <SignInFrame>
      <form className="card card-body" onSubmit={(event) => signIn.start(fieldsOf(event)("token"))}>
        <Input label="Token" name="token" type="password" autoComplete="current-password" required autoFocus />
        {signIn.error && (
          <Revealed of={signIn.error}>
            <ErrorNotice error={signIn.error} />
          </Revealed>
        )}
        <Button {...ONCE} type="submit" look="primary" aria-busy={signIn.isPending}>
          Sign in
        </Button>
      </form>
      <TokenCommand />
    </SignInFrame>
  );
}

export function Account() {
  const session = useSession();
  const signOut = () => remove("/session", {}).then(() => void needsSignIn.set(true));
  return (
    session?.name && (
      <>
        <span
          className="account"
          title={session.patterns.length ? `Limited to ${session.patterns.join(", ")}` : undefined}
        >
          <Icon name="person" />
          <b>{session.name}</b>
          <span className="muted">{session.role}</span>
        </span>
        <ActionButton action="Sign out" look="quiet" run={signOut}>
          Sign out
        </ActionButton>
      </>
    )
  );
}
